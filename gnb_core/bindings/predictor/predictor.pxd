# No module cimports this one. Other code reaches it through fastgnb.h.
