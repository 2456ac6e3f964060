from oclfim.cli import main

main()
