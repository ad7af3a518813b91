from pubsim.cli import main

main()
