# What is installed for the system around Hutch, and not for its own programs to read.

install(FILES packaging/hutch.service DESTINATION share/systemd/user)
