gateway: memcode gateway
