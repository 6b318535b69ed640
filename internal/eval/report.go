package eval

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tutti/tutti/gateway/view"
)

// Compare says which cases have changed since an earlier run of a suite.
func Compare(earlier, now view.SuiteResult) *view.Comparison {
	c := &view.Comparison{SuiteChanged: earlier.Hash != now.Hash}
	before, after := passRates(earlier), passRates(now)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		switch was, known := before[name]; {
		case !known:
			c.Added = append(c.Added, name)
		case after[name] < was:
			c.Worse = append(c.Worse, name)
		case after[name] > was:
			c.Better = append(c.Better, name)
		}
		delete(before, name)
	}
	c.Removed = slices.Sorted(maps.Keys(before))
	return c
}

func passRates(r view.SuiteResult) map[string]float64 {
	rates, rounds := map[string]float64{}, map[string]float64{}
	for _, c := range r.Results {
		if rounds[c.Name]++; c.Verdict == view.Passed {
			rates[c.Name]++
		}
	}
	for name, n := range rounds {
		rates[name] /= n
	}
	return rates
}

type junitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Time       string          `xml:"time,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit writes results in the XML that CI servers read.
func JUnit(results []view.SuiteResult) []byte {
	var file struct {
		XMLName xml.Name     `xml:"testsuites"`
		Suites  []junitSuite `xml:"testsuite"`
	}
	for _, r := range results {
		s := junitSuite{
			Name: r.Name, Failures: r.Failed, Errors: r.Errors, Time: fmt.Sprintf("%.3f", r.Seconds),
			Properties: []junitProperty{{"hash", r.Hash}, {"model", r.Model}},
		}
		cases := slices.Clip(r.Results)
		if r.Error != "" {
			s.Errors++
			cases = append(cases, view.CaseResult{Name: "the suite itself", Verdict: view.Errored, Error: r.Error})
		}
		for _, c := range cases {
			one, why := junitCase{Name: c.Title(), Class: r.Name, Time: fmt.Sprintf("%.3f", c.Seconds)}, strings.Join(c.Why(), "\n")
			switch c.Verdict {
			case view.Missed:
				one.Failure = &junitProblem{"An expectation was not met.", why}
			case view.Errored:
				one.Error = &junitProblem{"It could not be judged.", why}
			}
			s.Cases = append(s.Cases, one)
		}
		s.Tests = len(s.Cases)
		file.Suites = append(file.Suites, s)
	}
	data, _ := xml.MarshalIndent(file, "", "  ") // Strings and numbers always marshal.
	return slices.Concat([]byte(xml.Header), data, []byte("\n"))
}
