"""A tool-calling agent plans a route in the demo room.

It needs a tool-calling model: python examples/assistant.py openai:gpt-6.1-sol (with the `openai` extra and a key).
"""

import sys

from langchain.chat_models import init_chat_model

from spatioroute import SpatialAgent
from spatioroute.agents.assistant import create_assistant

REQUEST = "In the demo scene I am at x=0, y=-2, heading 0. Find the chair nearest the TV, and tell me how to get there."

assistant = create_assistant(init_chat_model(sys.argv[1]), SpatialAgent())
print(assistant.invoke({"messages": [("user", REQUEST)]})["messages"][-1].text)
