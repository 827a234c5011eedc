"""What a fitted model is asked: values, intervals, calculus, effects and sensitivity."""
