from mrclib.cli import main

main()
