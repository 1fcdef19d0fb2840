"""The plotting functions. Each draws on the axes that it is given, or on those of a new figure.

matplotlib is optional, so these modules import it only for type checking. A function that has to
open a figure imports it then, through `style`.
"""
