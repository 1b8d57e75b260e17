"""The mutual information between a secret and the noisy leakage of its encoding.

It is the mean, over observations, of how far each moves the secret from uniform. That divergence is worked
out exactly for each observation and is never negative, so nothing cancels when the information is tiny.

observation  what leaks, before noise
channel      the noise on one sample, on a grid
posterior    the interface of `spectrum` and `table`
spectrum     the secret given an observation, as a sum over the dual code
table        the same, from the joint distribution of the secret and the leakage
estimate     the mean over all observations, or over drawn ones, with its error
curves       many of those against noise, with slopes and a plot
"""
