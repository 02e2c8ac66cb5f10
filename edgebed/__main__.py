from edgebed.cli import main

main()
