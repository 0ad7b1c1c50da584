"""Feed a recorded run through the real middleware under another policy.

`script` takes the run apart, `engine` plays it, and `pool` keeps engines warm in other processes.
Only `engine`, `stand_in` and `worker` import deepagents or LangChain.
"""

ASSUMPTION = (
    "A replay assumes that the agent takes the same steps, and that a new summary is a stand-in of the"
    " recorded size."
)
