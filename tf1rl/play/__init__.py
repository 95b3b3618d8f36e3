"""Using a trained policy: loading, acting, scoring, filming and exporting."""
