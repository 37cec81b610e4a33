"""A researcher's own policy, with no fork. From this folder:

spatioroute-agent eval QUESTIONS --policy route-r --policy own_policy:by_topic --out runs/mine
spatioroute-agent report runs/mine
"""

from spatioroute import Policy

INSTRUCTIONS = {
    "color": "Find the object in the sharpest frame, and name its main color.",
    "how many": "Count each object once, even if several frames show it.",
}


def route(asked):
    """Routes by what a question is about, where SpatioRoute-R goes by its first word."""
    question = asked.question.lower()
    return next((text for topic, text in INSTRUCTIONS.items() if topic in question), "Look at the frames closely.")


by_topic = Policy(name="by-topic", routing=route)
