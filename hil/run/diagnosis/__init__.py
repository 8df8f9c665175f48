"""Names the likely mistake in the manifest of a policy that cannot even hover. It never changes a verdict."""
