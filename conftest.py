import os

# Most tests count or fail every request to the scripted server. Those of the models' list turn this on again.
os.environ["MSTAR_CHECK_MODELS"] = "0"
