from safe_exec.cli import main

main()
