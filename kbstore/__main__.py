from kbstore.cli import main

main()
