from trialdesign.cli import main

main()
