"""The application: command line, workspace, local services and demo."""
