O={}
def T(k,d): return O.get(k,d)
