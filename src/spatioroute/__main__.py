from spatioroute.cli import main

main()
