from memcode.cli.main import main

main()
