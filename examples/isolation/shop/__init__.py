"""A small multi-tenant service, with one leak."""
