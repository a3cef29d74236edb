workers 2
threads 2, 2
preload_app!
environment "production"
quiet
# So that a worker is replaced at once. The setting itself takes only whole seconds.
@options[:worker_check_interval] = 0.05
