import os

os.environ.setdefault("NUMBA_NUM_THREADS", "2")  # tests compare one thread with two, on any machine
os.environ["MPLBACKEND"] = "Agg"
