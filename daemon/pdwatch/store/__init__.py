"""The journal, trends and evidence in the state folder."""
