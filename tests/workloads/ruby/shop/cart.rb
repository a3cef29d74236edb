module Shop
  module Taxed
    def tax = burn(TURN)
    def self.rate = burn(TURN)
  end

  module Logged
    def total = super
  end

  class Cart
    include Taxed
    prepend Logged
    # Hidden variables, which hold the name before 3.3, are then not the only ones.
    20.times { |i| instance_variable_set("@setting_#{i}", i) }

    def total = [1].each { [2].map { burn(TURN) } }
    def self.load = burn(TURN)
    def +(_other) = burn(TURN)
    def größe = burn(TURN)
    def original = burn(TURN)
    alias renamed original
    define_method(:generated) { [1].each { burn(TURN) } }

    def matches
      "text" =~ /x/
      [1].each { burn(TURN) }
    end

    def recovers
      raise "on purpose"
    rescue RuntimeError
      burn(TURN)
    end

    def evaluates = eval("burn(TURN)", binding, "template.erb")
    def escapes = proc { burn(TURN) }
  end
end
