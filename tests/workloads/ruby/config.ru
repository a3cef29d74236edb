# A Sinatra application whose workers each leave after a few requests.
require "json"
require "sinatra/base"
require_relative "common"

class Store < Sinatra::Base
  REQUESTS_PER_WORKER = 8
  served = 0

  def price_list
    burn(0.015)
    JSON.generate((1..100).map { |n| { id: n, price: n * 3 } })
  end

  get("/prices") { price_list }

  after { Process.kill("TERM", Process.pid) if (served += 1) == REQUESTS_PER_WORKER }
end

run Store
