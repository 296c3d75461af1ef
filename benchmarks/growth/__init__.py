"""How much slower each read, append and search is in a large database than in a small one."""
