"""`devlint verify`: runs a job before and after its fixes."""
