generated_client_sources = []
