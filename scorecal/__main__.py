from scorecal.cli import main

main()
