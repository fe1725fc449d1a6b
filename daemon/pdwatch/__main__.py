from pdwatch.cli import main

main()
