"""Requests, traces, brakes and endings: plain data and pure functions that know nothing of models or pages."""
