"""The Streamlit parts that pages are laid out from."""
