"""symcrlb"""
