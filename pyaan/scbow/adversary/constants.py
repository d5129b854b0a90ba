"""The numbers of the two source adversaries. docs/method-adversary.md gives the evidence for each."""

PENALTY = 4.5  # at strength 1
LEAST_STRENGTH = 0.02  # Below this the model is the plain one.
REACH = 0.3, 0.6  # over which the strength rises from none to full
MOST_LOSS = 0.25  # of skill within known sources, in standard deviations, where they decide the label
LEAST_KEPT = 0.5  # of the skill on known sources
EPOCHS = 7
RATE = 1.25  # of the penalty's steps beside the solver, which has no rate of its own
# For each bit of the labels' entropy. The first epoch cannot choose it: a leak makes any data look clean.
COST = 0.6
GATE_START = -4.5  # Nearly closed, so that the adversary opens only the gates that pay.
DISCRIMINATOR_START = 0.35
GATE_RATE, DISCRIMINATOR_RATE = 0.4, 0.025
ADVERSARIAL_EPOCHS = 3  # the number that those rates are meant for
LEAST_CLUSTERING = 1.5  # for a feature to get gates, in standard deviations of what chance gives
CLUSTERING_WEIGHT = 5.0  # how much harder it pushes a feature that keeps to a few sources

POSTER_BETA = 0.05
POSTER_GATE_START = 0.0
POSTER_BATCH = 64
POSTER_VIEW_SCALE = 10.0  # A mean of many small vectors is tiny, and would take long to see.
