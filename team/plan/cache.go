package plan

import lru "github.com/hashicorp/golang-lru/v2"

const cacheSize = 4096

// cached remembers what compile made of the sources that were used last.
func cached[T any](compile func(source string) (T, error)) func(string) (T, error) {
	cache, _ := lru.New[string, T](cacheSize) // fails only for a size below 1
	return func(source string) (T, error) {
		if compiled, ok := cache.Get(source); ok {
			return compiled, nil
		}
		compiled, err := compile(source)
		if err == nil {
			cache.Add(source, compiled)
		}
		return compiled, err
	}
}
