"""The screen: new rows are compared with what was expected of them, and accepted or held. It is pure."""
