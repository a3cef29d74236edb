# What the Ruby workloads share.

def cpu_seconds = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(turns)
  sum = i = 0
  sum = (sum * 31 + (i += 1)) % 1_000_003 while i < turns
  sum
end

# Spins for so much of the thread's CPU time.
def burn(seconds)
  stop = cpu_seconds + seconds
  spin(5000) while cpu_seconds < stop
end
