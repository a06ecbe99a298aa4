from irisray.cli import main

main()
