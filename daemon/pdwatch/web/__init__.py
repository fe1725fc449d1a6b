"""The dashboard and the report: clients of the feed and the journal."""
