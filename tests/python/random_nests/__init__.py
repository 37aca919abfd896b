"""Random programs on arrays that are long enough for lanes, tiles and threads.

`random_programs` checks every operation's rules on tiny arrays. These check the compiler.
"""
