from itajax.cli import main

main()
