"""``atari_py`` on ale-py, and ``mujoco_py`` on MuJoCo's own bindings."""
