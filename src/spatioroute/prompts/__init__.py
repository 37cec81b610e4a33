"""Question types, wording and answer extraction. Pure text."""
