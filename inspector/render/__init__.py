"""What pages and exported files both draw, as HTML, Plotly figures and data. Nothing here imports streamlit."""
