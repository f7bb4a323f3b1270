from mstrack.cli import main

main()
