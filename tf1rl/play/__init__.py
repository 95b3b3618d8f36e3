"""Using a trained policy: loading, acting, scoring, recording and exporting."""
