"""What happens after a provider has refused a request. `engine.context.remedies` has the order."""
