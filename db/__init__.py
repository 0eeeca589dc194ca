"""Tables, migrations, bulk loading and the analytics views."""
