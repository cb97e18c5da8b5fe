"""An always-on personal assistant whose memory is plain files in git."""
