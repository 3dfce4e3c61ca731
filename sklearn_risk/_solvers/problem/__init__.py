"""What is minimised: a risk on blocks of rows, plus a penalty."""
