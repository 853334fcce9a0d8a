"""What the guard remembers: the audit log, requests and grants, and sessions."""
