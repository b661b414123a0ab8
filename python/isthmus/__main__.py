from isthmus._cli import main

raise SystemExit(main())
