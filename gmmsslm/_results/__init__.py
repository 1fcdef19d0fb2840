"""What a fit is: `Fitted`, `Parameters`, and the record of a likelihood fit."""
