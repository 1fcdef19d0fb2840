"""Extensions that apply to any family: a power transform of numeric features, and factors."""
