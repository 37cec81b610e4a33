"""A scene that grows while a robot moves.

`LiveScene` (scene.py) takes frames and keeps them in an immutable `Snapshot` (snapshot.py). Its `Rig` (rig.py) converts
each pose, and its `Clock` (clock.py) orders the frames. When a question comes, a `LiveTracker` (tracker.py) maps the
new keyframes. It first checks them for a jump in the poses (jumps.py), and then gives each object a lasting id
(identities.py). The snapshot and the tracker's state are saved together in one file (stored.py).
"""
